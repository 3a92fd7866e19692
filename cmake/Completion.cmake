# The binary prints its own completion script.
set(script ${PROJECT_BINARY_DIR}/completion.bash)
install(CODE "execute_process(COMMAND [[$<TARGET_FILE:shoal>]] completion bash
                              OUTPUT_FILE [[${script}]] COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${script} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME shoal)
