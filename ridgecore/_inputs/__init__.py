"""Users' arguments, as the core needs them. What one says about itself is never dropped."""
