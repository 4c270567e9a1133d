"""The neural models. They import only torch, PyG and the scientific stack, so they run on a bare GPU host."""
