"""From a record of channels to finished chunks: fit the noise, then apply it window by window."""
