"""What a fit holds, computes, shows and saves."""
