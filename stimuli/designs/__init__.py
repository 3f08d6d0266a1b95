"""The designs. Each has a folder, and only `cotrial.stimuli.study` chooses between them."""
