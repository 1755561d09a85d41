"""Follows untrusted text from its sources, to see that it steers no acting tool."""
