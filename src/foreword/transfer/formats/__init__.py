"""The files of other products. A module reads one format, as the lines of a plain transcript."""
