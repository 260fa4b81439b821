"""What each part of a report shows. A function here takes an analysis and yields blocks: none if it has nothing."""
