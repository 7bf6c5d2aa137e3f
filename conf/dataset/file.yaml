name: file
