address: int
pack_address: int
