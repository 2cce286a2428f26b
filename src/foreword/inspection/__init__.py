"""What the inspector reads: conversations, the reasons behind a prompt, and subjects. Nothing here writes."""
