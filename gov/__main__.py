from gov.cli import main

main()
