"""Run people and language models through the same psycholinguistic trials.

The Python API is `cotrial.workflows`: one function for each command.
"""

__version__ = "0.1.0"
