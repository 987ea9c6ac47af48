"""Hierarchical image-region labelling via structured learning (McAuley, de Campos, Csurka and Perronnin, 2009)."""
