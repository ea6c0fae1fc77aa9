"""Activity recognition from colour and depth video with latent sub-activities."""
