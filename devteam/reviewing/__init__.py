"""What reviewing code needs: the diff, findings and their proofs, the output formats, and code hosts."""
