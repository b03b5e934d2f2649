"""What a metric learns from. Each kind is one type that gives its moments and its pairs."""
