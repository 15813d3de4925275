"""The screen, which rules out most references with an 8-bit product, and never changes a ranking.

costs.py      whether it would be faster than the plain product
rounding.py   vectors in 8 bits, and what that loses
bounds.py     the upper bounds themselves. Only this loads ONNX Runtime
"""
