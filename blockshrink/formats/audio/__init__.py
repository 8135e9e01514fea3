"""WAV, AIFF and FLAC."""
