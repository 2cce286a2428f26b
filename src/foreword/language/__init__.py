"""Reading what a text says. Functions of text, with no database."""
