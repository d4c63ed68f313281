"""Front ends that speak a protocol on standard input and output."""
