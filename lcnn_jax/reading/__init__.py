"""From files to a `Clip`: decoding, pairing streams, cutting and shrinking."""
