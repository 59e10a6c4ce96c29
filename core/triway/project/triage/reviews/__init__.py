"""What is recorded about a case after its batch has run: reviews, true outcomes and follow-up."""
