"""The running service: messages in, one decision loop, recommendations out."""
