"""From images as loaded to what an engine fits: regions, padding, working resolution. Imports without torch."""
