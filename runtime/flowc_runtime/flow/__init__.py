"""What a generated module's control flow is written with, and running that flow."""
