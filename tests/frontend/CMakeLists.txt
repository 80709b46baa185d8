fusewise_tests(frontend fusewise_frontend)
target_compile_definitions(frontend_tests PRIVATE FUSEWISE_FUNCTIONS_PAGE="${PROJECT_SOURCE_DIR}/docs/functions.md")
