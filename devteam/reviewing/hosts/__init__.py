"""GitHub and GitLab: what a CI job is asked to do, and what it reads from and posts to a pull request."""
