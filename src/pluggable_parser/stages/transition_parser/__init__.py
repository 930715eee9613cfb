"""The stage that builds trees with a transition system, a feature spec and a classifier."""
