"""The scoring endpoint. Only this folder imports BentoML."""
