"""What every layer uses: errors, files, seeds and wording."""
