"""Users' arguments, as the engine needs them. What one says about itself is never dropped."""
