"""Pretrained Hugging Face encoders, which give the network contextual word embeddings."""
