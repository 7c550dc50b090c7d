"""Plans new and changed images and reads them into the `images` table."""
