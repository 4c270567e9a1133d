# A Great Expectations file context: gx.get_context(project_root_dir=".") in the project's folder opens it.
# Spillover writes this file once and never changes it. It reads suites from expectations/, and stores
# results in uncommitted/validations/, so leave those two stores where they are.
config_version: 4.0
analytics_enabled: false
config_variables_file_path: uncommitted/config_variables.yml
plugins_directory: plugins/

stores:
  expectations_store:
    class_name: ExpectationsStore
    store_backend:
      class_name: TupleFilesystemStoreBackend
      base_directory: expectations/
  validation_results_store:
    class_name: ValidationResultsStore
    store_backend:
      class_name: TupleFilesystemStoreBackend
      base_directory: uncommitted/validations/
  checkpoint_store:
    class_name: CheckpointStore
    store_backend:
      class_name: TupleFilesystemStoreBackend
      suppress_store_backend_id: true
      base_directory: checkpoints/
  validation_definition_store:
    class_name: ValidationDefinitionStore
    store_backend:
      class_name: TupleFilesystemStoreBackend
      base_directory: validation_definitions/
expectations_store_name: expectations_store
validation_results_store_name: validation_results_store
checkpoint_store_name: checkpoint_store

data_docs_sites:
  local_site:
    # Its pages ask nothing of other hosts, and show cells as text.
    module_name: spillover.data.expectations.site_builder
    class_name: OfflineSiteBuilder
    store_backend:
      class_name: TupleFilesystemStoreBackend
      base_directory: ../reports/data-docs/

fluent_datasources:
  spillover:
    type: pandas
    assets:
