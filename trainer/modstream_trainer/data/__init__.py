"""Users' files as labelled data sets."""
