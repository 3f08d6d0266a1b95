"""What participants are told once their last trial is stored."""

DEBRIEF = (
    "You may have noticed that some words came back several times. We did not say so in advance, "
    "because expecting repeats changes how people respond.",
    "People tend to recognise a word faster, and to think of it more readily, if they have met it "
    "a short while before. This is called repetition priming. We are studying how it grows with "
    "each repeat and fades with time, and whether language models that are given the very same "
    "trials behave in the same way.",
    "Please do not describe the repeats to others who may take part.",
)
