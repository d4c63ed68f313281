"""Skills: folders of instructions that cost tokens only once they are loaded."""
