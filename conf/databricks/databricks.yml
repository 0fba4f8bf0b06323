# A nightly job that builds the model and then every user's list. docs/databricks.md explains it.
#
#   cd conf/databricks
#   databricks bundle deploy --target serverless \
#     --var data=table:main.shop.ratings --var out=/Volumes/main/shop/recsys/model --var table_prefix=main.shop.recsys
bundle:
  name: recsys-spark

variables:
  data:
    description: The ratings, as table:catalog.schema.name or a path in a volume
  out:
    description: The model folder, in a volume
  table_prefix:
    description: catalog.schema.name, under which the tables are published
  scratch:
    description: A folder in a volume for intermediate results, which serverless compute cannot cache
    default: ${var.out}-scratch
  node_type:
    description: Classic compute only. The default is for AWS; take 4 GB or more for each core
    default: m6gd.2xlarge

artifacts:
  wheel:
    type: whl
    # The ordinary wheel requires pyspark, and installing that breaks the runtime's own Spark.
    build: python3 ../../scripts/platform_wheel.py dist
    files:
      - source: dist/*.whl
    # Compute caches a wheel by its version, so each deployment gets a new one.
    dynamic_version: true

resources:
  jobs:
    nightly:
      name: recsys-spark nightly (${bundle.target})
      schedule:
        quartz_cron_expression: 0 30 2 * * ?
        timezone_id: UTC
        pause_status: UNPAUSED
      max_concurrent_runs: 1
      timeout_seconds: 14400
      email_notifications:
        on_failure:
          - ${workspace.current_user.userName}
      tasks:
        - task_key: build
          python_wheel_task:
            package_name: recsys_spark
            entry_point: recsys-spark
            parameters:
              - build
              - --data=${var.data}
              - --out=${var.out}
              - --table-prefix=${var.table_prefix}
              - --scratch=${var.scratch}
        - task_key: recommend_all
          depends_on:
            - task_key: build
          python_wheel_task:
            package_name: recsys_spark
            entry_point: recsys-spark
            parameters:
              - recommend-all  # works from the ratings and options that the build stored
              - --out=${var.out}

# A target adds its compute to the job above; tasks are matched by their keys.
targets:
  serverless:
    default: true
    resources:
      jobs:
        nightly:
          environments:
            - environment_key: recsys
              spec:
                environment_version: "4"
                dependencies:
                  - dist/*.whl
          tasks:
            - task_key: build
              environment_key: recsys
            - task_key: recommend_all
              environment_key: recsys

  classic:
    resources:
      jobs:
        nightly:
          job_clusters:
            - job_cluster_key: recsys
              new_cluster:
                spark_version: 17.3.x-scala2.13
                data_security_mode: SINGLE_USER
                node_type_id: ${var.node_type}
                num_workers: 2
                spark_conf:
                  # The work is done in Python, outside the heap: this leaves it over 1 GB a core.
                  spark.executor.memory: 12g
          tasks:
            - task_key: build
              job_cluster_key: recsys
              libraries:
                - whl: dist/*.whl
            - task_key: recommend_all
              job_cluster_key: recsys
              libraries:
                - whl: dist/*.whl
