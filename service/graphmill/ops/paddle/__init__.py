"""PaddlePaddle's ops."""
