"""Where flows run: the Prefect server, workers, schedules, Ray and the dashboards."""
