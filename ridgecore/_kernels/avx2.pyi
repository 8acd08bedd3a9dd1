address: int
pack_address: int
window_address: int
residual_address: int
