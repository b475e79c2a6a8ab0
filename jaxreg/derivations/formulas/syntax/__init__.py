"""From a note's text to the tree of each formula in it."""
