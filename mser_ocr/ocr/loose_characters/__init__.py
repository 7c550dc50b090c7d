"""Finds characters that form no straight line: MSER proposes them and a network filters them."""
