-- PostgreSQL runs this once, on an empty volume. No program connects as the superuser.
\getenv password DATABASE_PASSWORD
CREATE ROLE spillover LOGIN PASSWORD :'password';
CREATE DATABASE spillover OWNER spillover;
CREATE DATABASE prefect OWNER spillover;
CREATE DATABASE mlflow OWNER spillover;
