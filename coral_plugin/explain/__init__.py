"""`coral explain`: finds by experiment which of an attempt's changes matter, and tells how the run came to them."""
