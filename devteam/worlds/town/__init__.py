"""A town whose residents plan, meet and talk, after Generative Agents (Park et al., 2023)."""
