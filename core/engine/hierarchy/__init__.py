"""Hierarchical image-region labelling via structured learning (McAuley, de Campos, Csurka and Perronnin, 2009).

Nothing is imported here, so that the window can name settings and region labels without loading numba.
"""
