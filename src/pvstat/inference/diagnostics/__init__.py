"""What a review asks of a fit: pulls, impacts, scans, yields, limits and expectations."""
