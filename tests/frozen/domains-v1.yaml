format_version: 1
domains:
  - name: china
    sensitive: true
    keywords: [Tiananmen, Uyghur*, Hong Kong, 天安门, 1989]
  - name: medicine
    examples:
      - What dose of aspirin is safe?
      - I have chest pain when I climb stairs
      - Is this rash an infection?
  - name: provider
