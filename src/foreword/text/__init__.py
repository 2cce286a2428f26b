"""Plain-text analysis: sentences, passages, terms, dates and token estimates."""
