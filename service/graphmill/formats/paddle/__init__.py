"""PaddlePaddle models: a ProgramDesc or PIR graph, and its weights."""
