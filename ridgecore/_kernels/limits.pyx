"""The sizes past which a call is refused, or does less."""
