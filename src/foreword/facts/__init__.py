"""Facts lifted from the user's own words."""
