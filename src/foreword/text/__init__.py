"""Text, with no model or store: a message's content, passages, terms, dates, secrets and token estimates."""
