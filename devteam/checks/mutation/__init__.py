"""How strong the evidence is: small bugs are planted in the new code, and the checks run on each."""
