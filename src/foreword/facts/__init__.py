"""The extract job: statements from the user's own words, and how later ones bear on earlier ones."""
