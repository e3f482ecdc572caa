"""What a team works on. The steps are the same for each target; how the work opens and is delivered is not."""
