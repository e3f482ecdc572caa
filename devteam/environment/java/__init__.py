"""Java projects, built by Maven or Gradle."""
